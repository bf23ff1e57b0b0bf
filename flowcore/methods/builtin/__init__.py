"""The methods that come with flowcore. Each module here lists its own in `METHODS`."""
