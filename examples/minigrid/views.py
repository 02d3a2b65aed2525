import gymnasium
from minigrid.wrappers import RGBImgPartialObsWrapper


def both_views(**options):
    env = gymnasium.make("MiniGrid-Empty-Random-6x6-v0", **options)
    pixels = RGBImgPartialObsWrapper(env)
    space = gymnasium.spaces.Dict(pixels=pixels.observation_space["image"], symbols=env.observation_space["image"])
    return gymnasium.wrappers.TransformObservation(
        env, lambda seen: {"pixels": pixels.observation(seen)["image"], "symbols": seen["image"]}, space
    )


gymnasium.register("BothViews-v0", both_views)
