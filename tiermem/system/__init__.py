"""What the operating system provides: files, locks and threads."""
