"""The devices `mesa:CHIP`: a real driver's compiler, with no hardware behind it."""
