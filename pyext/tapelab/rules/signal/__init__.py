"""Why does the gradient die or blow up on its way?"""
