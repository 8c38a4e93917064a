"""What a fit keeps of its rows. Each statistic has a leading group axis, and merges."""
