//! Which models count as installed, and what the recogniser says of the others.

use crate::fake_engine::{FakeEngine, Setup, options, tiny};
use crate::fake_model::write_model;
use video_mcp_core::Code;
use video_mcp_core::transcript::Task;
use video_mcp_speech::{ModelName, Options, Recognizer};

fn setup() -> Setup {
    Setup::new(FakeEngine::answering(|asked| asked.says(" word")))
}

#[test]
fn a_model_with_any_file_missing_empty_or_cut_short_is_not_installed() {
    let setup = setup();
    assert_eq!(setup.recognizer.installed_models(), [tiny()]);
    for name in [
        "model.bin",
        "config.json",
        "vocabulary.json",
        "tokenizer.json",
    ] {
        let file = setup.tiny_folder().join(name);
        let whole = std::fs::read(&file).unwrap();
        std::fs::remove_file(&file).unwrap();
        assert!(!setup.recognizer.is_installed(&tiny()), "without {name}");
        for length in [0, whole.len() - 1, whole.len()] {
            std::fs::write(&file, &whole[..length]).unwrap();
            let is_installed = setup.recognizer.is_installed(&tiny());
            assert_eq!(is_installed, length == whole.len(), "{name} at {length}");
        }
    }
}

#[tokio::test]
async fn a_damaged_resident_model_is_unhealthy_until_it_is_repaired() {
    let setup = setup();
    let recognizer = &setup.recognizer;
    recognizer.keep_loaded(&tiny()).await.unwrap();
    assert_eq!(recognizer.usage().resident, 1);

    std::fs::write(setup.tiny_folder().join("model.bin"), "").unwrap();
    let failure = recognizer.keep_loaded(&tiny()).await.unwrap_err();
    assert_eq!(failure.code, Code::ModelMissing);
    assert!(failure.message.contains("model.bin is cut short"));
    assert!(failure.message.contains("install-model tiny"));
    assert_eq!(recognizer.health(), Err(failure));

    write_model(&setup.tiny_folder());
    recognizer.keep_loaded(&tiny()).await.unwrap();
    assert_eq!(recognizer.health(), Ok(()));
}

#[tokio::test]
async fn the_operators_own_folder_needs_no_tokenizer_and_is_never_changed() {
    let setup = setup();
    let folder = setup.tiny_folder();
    let own = ModelName::listed_or_folder(folder.to_str().unwrap()).unwrap();
    std::fs::remove_file(folder.join("tokenizer.json")).unwrap();
    assert!(setup.recognizer.is_installed(&own));
    setup.recognizer.install(&own).await.unwrap();

    std::fs::write(folder.join("model.bin"), "mine").unwrap();
    let refusal = setup.recognizer.install(&own).await.unwrap_err();
    assert_eq!(refusal.code, Code::ModelMissing);
    assert_eq!(std::fs::read(folder.join("model.bin")).unwrap(), b"mine");
    assert_eq!(folder.parent().unwrap().read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn options_that_the_model_cannot_honour_are_refused() {
    let setup = setup();
    let with_model = |name, task| Options {
        model: ModelName::listed(name).unwrap(),
        task,
        ..options(None)
    };
    for (options, expected) in [
        (options(Some("de-AT")), Ok(())),
        (options(Some("xx")), Err(Code::InvalidArgument)),
        (with_model("tiny", Task::Translate), Ok(())),
        (with_model("base", Task::Translate), Err(Code::ModelMissing)),
        (
            with_model("large-v3-turbo", Task::Translate),
            Err(Code::InvalidArgument),
        ),
    ] {
        let checked = setup.recognizer.check(&options).await;
        assert_eq!(checked.map_err(|e| e.code), expected, "{options:?}");
    }
}
