"""Where is the board?"""
