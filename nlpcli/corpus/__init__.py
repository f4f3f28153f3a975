"""Jobs on a corpus as a whole."""
