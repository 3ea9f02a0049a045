"""What was played?"""
