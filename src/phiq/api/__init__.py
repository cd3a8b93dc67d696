"""The steps as typed functions, which compose the other packages. Import them from `phiq` itself."""
