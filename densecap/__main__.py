"""`python -m densecap`, which is how torchrun starts it."""

from densecap.cli import main

main()
