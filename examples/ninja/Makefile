# The same build for Make. Run `make -j` here, with `polybake` on the PATH.

assets := ../../assets
outputs := baked/asteroid.glb baked/barrel.glb baked/tentacle.lod.json

# An output that is already right is not written again. Make has no `restat`, and would run its
# recipe every time, were it not touched.
bake = polybake bake '$<' --root $(assets) -o baked --depfile '$@.d' --jobs 1 --quiet $(1) && touch '$@'

all: $(outputs)
.PHONY: all

baked/%.glb: $(assets)/%.glb
	$(call bake)

baked/%.lod.json: $(assets)/%.glb
	$(call bake,--split)

-include $(outputs:=.d)
