"""Files and frames to one validated, encoded table, and its splits. Host code."""
