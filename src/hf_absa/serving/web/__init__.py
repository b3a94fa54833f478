"""The web page of `hf-absa serve`, and the file analysis jobs that it starts."""
