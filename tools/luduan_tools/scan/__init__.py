"""Tools that read any bytes: type, strings, indicators, terms and rules."""
