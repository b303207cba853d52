//! What `--help` ends with.

pub const ALL: &str = "\
Examples:
  polybake bake assets -o baked                       Add levels to every model in a folder
  polybake bake assets -o baked --report levels.html  See what each level looks like
  polybake inspect baked/ship.glb                     List the levels of a file
  polybake bake --help                                Read more about a command";

pub const BAKE: &str = "\
Examples:
  polybake bake assets -o baked                       Add levels to every model in a folder
  polybake bake assets -o baked --report levels.html  See what each level looks like
  polybake bake assets -o baked --draft --watch       Follow an artist's saves, without checking
  polybake bake assets -o baked --check               Fail if the outputs are stale
  polybake bake assets/ship.glb -o web --split        One file for each level, for other engines
  polybake bake assets/ship.glb --root assets -o baked --depfile ship.d --quiet
                                                      One step of a Make or Ninja build";

pub const SIMPLIFY: &str = "\
Examples:
  polybake simplify ship.glb -o far.glb --pixels 128     As few triangles as look right at 128 px
  polybake simplify ship.glb -o low.glb --triangles 500  The best look within a budget";

pub const COMPARE: &str = "\
Examples:
  polybake compare ship.glb far.glb --pixels 128 --png both.png  Judge a model, and see how it differs
  polybake compare ship.glb baked/ship.glb --pixels 64 --mesh 0 --seed 1
                                                                 Judge a level from new directions";

pub const PREDICT: &str = "\
Examples:
  polybake predict ship.glb --pixels 128  Estimate what `simplify` would need";

#[cfg(feature = "train")]
pub const TRAIN: &str = "\
Examples:
  polybake train art -o art.weights  Fit the network to your own models";

pub const STRIP: &str = "\
Examples:
  polybake strip ship.glb -o strips.glb                  Strips that suit the vertex cache
  polybake strip ship.glb -o strips.glb --mode shortest  The fewest indices";

pub const INSPECT: &str = "\
Examples:
  polybake inspect baked/ship.glb         A table of meshes and levels
  polybake inspect baked/ship.glb --json  The same, for a script";

pub const FIT: &str = "\
Examples:
  polybake fit scan.ply -o scan.glb                  A closed surface through points
  polybake fit ship.glb -o hull.glb --triangles 200  A small hull around a model";

pub const SPARSIFY: &str = "\
Examples:
  polybake sparsify ship.glb -o wire.glb --keep 0.5  A wireframe of half the edges";

pub const CALIBRATE: &str = "\
Examples:
  polybake calibrate -o profile.ron                     All three renderers
  polybake calibrate -o profile.ron --renderer forward  A third of the time";

pub const COST: &str = "\
Examples:
  polybake cost town.glb --profile profile.ron --resolution 1920x1080 --shadows
                                                                What a frame takes, and why
  polybake cost town.glb --profile profile.ron --budget 16.7    Fail if it is too slow";

pub const COMPLETIONS: &str = "\
Examples:
  polybake completions bash > ~/.local/share/bash-completion/completions/polybake
  polybake completions zsh > ~/.zfunc/_polybake
  polybake completions fish > ~/.config/fish/completions/polybake.fish
  polybake completions powershell >> $PROFILE";
