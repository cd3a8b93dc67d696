"""Meeting a design's constraints: false alarms, sending, sensors' costs and the room in an image."""
