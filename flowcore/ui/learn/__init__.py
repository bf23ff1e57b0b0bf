"""The Learn and Glossary pages."""
