"""Pages, plots and tables from tournaments' folders."""
