//! The growing grid: a small net that stretches, gains units where it errs most, and is tuned.

use super::net::{Net, Rule, flip_to_delaunay};
use super::points::Points;
use super::shell::Shell;

const FIRST_UNITS: usize = 6;
/// The paper's rule.
const RULE: Rule = Rule { rate: 0.08, spread: 0.7, only_outside: true };
/// One unit in this many gets a new neighbour in each round of growth.
const GROWTH: usize = 16;

pub fn learn(points: &Points, units: usize) -> Shell {
    let mut net = Net::new(points, FIRST_UNITS);
    net.learn(500 * net.units(), RULE);
    while net.units() < units {
        let errors = net.learn(30 * net.units(), RULE);
        let mut worst: Vec<u32> = net.shell.vertices().collect();
        worst.sort_by(|&a, &b| errors[b as usize].total_cmp(&errors[a as usize]));
        worst.truncate(net.units().div_ceil(GROWTH).min(units - net.units()));
        let shell = &mut net.shell;
        for unit in worst {
            let length = |&other: &u32| shell.at(unit).distance_squared(shell.at(other)).to_bits();
            let farthest =
                shell.neighbors(unit).max_by_key(length).expect("every unit has neighbours");
            shell.split([unit, farthest]);
        }
        flip_to_delaunay(shell);
    }
    for _ in 0..10 {
        net.learn(10 * units, Rule { rate: 0.05, only_outside: false, ..RULE });
        flip_to_delaunay(&mut net.shell);
    }
    net.settle()
}
