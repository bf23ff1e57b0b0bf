"""The Streamlit interface."""

import os

# Read when torch loads. Its idle threads would otherwise spin, on cores that other users' pages need.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
