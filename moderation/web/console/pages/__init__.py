"""The console's routes, one file a page or group of pages."""
