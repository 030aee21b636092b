"""Did a context reach the model, and did it help?"""
