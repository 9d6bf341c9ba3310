"""Does a model pick a tool more often after it has been trained on text about it?"""
