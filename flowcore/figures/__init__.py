"""A result in; a Plotly figure, escaped HTML or a sentence out."""
