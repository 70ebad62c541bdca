"""The machine that densecap runs on: its terminal, files, devices and other processes."""
