"""A design's figures and warnings in words, so that the terminal, the report and the designer say the same."""
