"""The no-match index: searches that found nothing, remembered across runs."""
