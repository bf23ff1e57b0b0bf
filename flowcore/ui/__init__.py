"""The Streamlit interface. Nothing outside this package imports Streamlit."""
