"""Building the course as a static site, in both languages."""
