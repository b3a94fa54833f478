"""The papers' result tables: planning and executing their runs, and summarising and plotting the records."""
