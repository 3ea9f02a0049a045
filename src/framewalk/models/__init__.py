"""Families of models, their policies and codecs, and the folder that stores one."""
