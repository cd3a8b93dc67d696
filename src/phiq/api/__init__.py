"""The steps as typed functions, composing the rooms. Import them from `phiq` itself."""
