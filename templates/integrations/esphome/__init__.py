"""An external component for ESPHome, around the design's C library."""
