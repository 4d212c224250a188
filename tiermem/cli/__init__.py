"""The command line: argparse and rendering. The only code that prints."""
