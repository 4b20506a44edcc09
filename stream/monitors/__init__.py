"""The four kinds of monitor, one package each."""
