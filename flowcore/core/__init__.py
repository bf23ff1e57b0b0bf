"""What every floor uses: tokens, rankings, progress, caches, locks and files."""
