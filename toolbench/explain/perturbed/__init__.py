"""How do the shares move when names, descriptions and parameters are edited?"""
