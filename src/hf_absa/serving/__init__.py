"""The HTTP server of `hf-absa serve`. It needs the extra `serve`."""
