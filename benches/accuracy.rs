//! The polycount network on sources that it was not fitted to, beside a power law and the paper.

use crate::{Fallible, corpus, measure, peer};

pub fn run() -> Fallible {
    let kept = env!("CARGO_TARGET_TMPDIR");
    let mut train = peer::polybake();
    train.arg("train").arg(corpus::folder("train")?);
    train.args(["-o", &format!("{kept}/polycount.weights"), "--cache", &format!("{kept}/labels")]);
    println!("\n{}", String::from_utf8(measure::output(&mut train)?)?);
    println!(
        "The paper, on its own data, has an MAE 67% below the constant's, and an NRMSE of 3.2%."
    );
    Ok(())
}
