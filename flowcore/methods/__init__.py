"""The ways to score an input's tokens. Each is one `Method`."""
