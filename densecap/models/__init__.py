"""What every kind of model shares: its file, its settings, the hub, and fast linear layers."""
