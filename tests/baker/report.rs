//! `polybake bake --report`, as text. The `browser` module opens it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::RgbImage;

use crate::command::{first_mesh, with_rock};
use crate::support::{Scratch, pebble, plain};

fn page(scratch: &Scratch) -> String {
    String::from_utf8(scratch.read("page.html")).unwrap()
}

fn pictures(page: &str) -> Vec<RgbImage> {
    let decode = |rest: &str| {
        let bytes = STANDARD.decode(rest.split('"').next().unwrap()).unwrap();
        image::load_from_memory(&bytes).unwrap().to_rgb8()
    };
    page.split(";base64,").skip(1).map(decode).collect()
}

#[test]
fn the_page_shows_every_level_and_says_why_a_model_has_none() {
    let scratch = with_rock();
    scratch.save("in/pebble.glb", plain(pebble(0)));
    scratch.write("in/<torn>.glb", "glTF");
    scratch.write("in/polybake.ron", r#"(overrides: [(path: "rock.*", tolerance: 0.0015)])"#);
    assert_eq!(scratch.run("bake in -o out --report page.html").code, 1);
    let (page, report) = (page(&scratch), scratch.run("bake in/rock.glb -o out --json").json());
    for words in ["in/&lt;torn&gt;.glb", "1 failed", "too few triangles", "limit 0.150"] {
        assert!(page.contains(words), "{words}");
    }
    let (levels, pictures) = (first_mesh(&report)["levels"].as_array().unwrap(), pictures(&page));
    assert_eq!(pictures.len(), 2 + 3 * levels.len());
    for (level, [source, drawn, difference]) in levels.iter().zip(pictures[2..].as_chunks().0) {
        let (pixels, triangles) = (level["max_pixels"].as_u64().unwrap(), &level["triangles"]);
        assert!(page.contains(&format!("Up to {pixels} px</b><br>{triangles} triangles")));
        assert!(u64::from(source.width()).abs_diff(pixels) <= 4 && source != drawn);
        let red = |picture: &RgbImage| picture[(source.width() / 2, source.height() / 2)][0];
        assert!(red(source) > 100 && red(drawn) > 100 && red(difference) < 100);
    }
}

#[test]
fn the_page_is_the_same_whatever_was_up_to_date() {
    let scratch = with_rock();
    let bake = |flags: &str| {
        let report =
            scratch.run(&format!("bake in -o out --report page.html --json{flags}")).json();
        let page = page(&scratch);
        std::fs::remove_file(scratch.path("page.html")).unwrap();
        (report["files"][0]["up_to_date"] == true, page)
    };
    scratch.run("bake in -o out");
    let (up_to_date, first) = bake("");
    assert!(up_to_date && pictures(&first).len() > 3 && !first.contains("drafts"));
    assert!(bake("") == (true, first.clone()) && bake(" --no-cache") == (false, first));
    let (_, draft) = bake(" --draft --split");
    assert!(pictures(&draft).len() > 3 && draft.contains("Draft: not measured"));
}

#[test]
fn a_fault_in_the_settings_replaces_the_page() {
    let scratch = with_rock();
    scratch.run("bake in -o out --draft --report page.html");
    scratch.write("in/polybake.ron", "(tolerence: 1)");
    assert_eq!(scratch.run("bake in -o out --draft --report page.html").code, 1);
    assert!(page(&scratch).contains("tolerence") && pictures(&page(&scratch)).is_empty());
}

#[test]
fn neither_a_report_nor_a_depfile_takes_the_place_of_another_file() {
    let scratch = Scratch::new();
    crate::files::save_kit_piece(&scratch, "in/kit/a.gltf");
    scratch.write("in/licence.html", "<p>All rights reserved");
    let sources = scratch.tree("in");
    for (flags, fault) in [
        ("--report in/licence.html", "overwrite a source"),
        ("--depfile in/kit/a.gltf", "overwrite a source"),
        ("--depfile out/../in/kit/a.gltf.bin", "overwrite a source"),
        ("--depfile in/polybake.ron", "overwrite a source"),
        ("--depfile out/kit/a.gltf.bin", "another output"),
        ("--depfile a.html --report ./a.html", "another output"),
    ] {
        let run = scratch.run(&format!("bake in -o out --draft {flags}"));
        assert!(run.code == 1 && run.err.contains(fault), "{flags}: {}", run.err);
        assert!(scratch.tree("in") == sources, "{flags}");
    }
    for _ in 0..2 {
        assert_eq!(scratch.run("bake in -o out --draft --report in/page.html").code, 0);
    }
}
