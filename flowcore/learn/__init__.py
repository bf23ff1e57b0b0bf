"""The course and the glossary. Every number is computed, with no model and no Streamlit."""
