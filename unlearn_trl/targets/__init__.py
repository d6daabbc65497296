"""Questions in, rows to suppress, enhance and keep out."""
