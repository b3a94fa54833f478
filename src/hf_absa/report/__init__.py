"""Counts of complaints and praise, and the HTML report that shows them."""
