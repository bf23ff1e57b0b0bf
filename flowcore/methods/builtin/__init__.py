"""The methods that come with flowcore."""
