"""The loop that event and embedding monitors share: score, judge, learn, refit."""
