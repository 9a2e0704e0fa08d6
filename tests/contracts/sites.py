ADMINISTRATOR_MAY = {}


def examples(world, name):
    return {}
