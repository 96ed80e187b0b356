//! How long a run on the simulator has to go, or how far it has come.

use serde_json::json;
use warpbook_gpu::Site;
use warpbook_gpu::simulator::Progress;

use super::panel::{Block, Panel, Tone};
use super::source::quote_site;
use super::units::grouped;
use crate::frontend::Bundle;

/// `site` is the line of the loop that it was last seen in.
pub fn bundle(kernel: &str, progress: &Progress, site: Option<&Site>) -> Bundle {
    let &Progress { share, seconds_left, turns, .. } = progress;
    let aside = format!("{}. The stop button ends it, and shows where it was", status(progress));
    let shown = match seconds_left {
        Some(_) => Some(Block::Progress(share)),
        None => site.map(|site| Block::Code(quote_site(site))),
    };
    Panel::new(Tone::Neutral, format!("Simulating {kernel}"))
        .aside(aside)
        .with(shown)
        .bundle("progress", json!({ "share": share, "seconds_left": seconds_left, "turns": turns }))
}

fn status(&Progress { share, seconds, seconds_left, turns, .. }: &Progress) -> String {
    let spent = duration(seconds);
    match seconds_left.map(duration) {
        Some(left) if share < 0.01 => format!("Under 1% after {spent}, with about {left} to go"),
        Some(left) => format!("{:.0}% after {spent}, with about {left} to go", 100.0 * share),
        None if turns > 0 => format!("{} turns of its loops after {spent}", grouped(turns)),
        None => format!("Still running after {spent}"),
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{:.0} s", seconds.max(1.0)),
        120.0..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.0} h", seconds / 3600.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_says_how_long_it_has_left_or_else_how_far_it_has_come() {
        let said = |share, seconds_left, turns| {
            status(&Progress { share, seconds: 2.0, seconds_left, turns, looping_at: None })
        };
        assert_eq!(said(0.25, Some(6.0), 9), "25% after 2 s, with about 6 s to go");
        assert_eq!(said(0.002, Some(998.0), 0), "Under 1% after 2 s, with about 17 min to go");
        assert_eq!(said(0.0, None, 40_960), "40,960 turns of its loops after 2 s");
    }
}
