"""Is it still the same puzzle?"""
