"""Every stage and the page in one process, without a broker."""
