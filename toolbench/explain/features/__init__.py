"""Do the features of an endpoint, such as its length or age, account for its share of picks?"""
