use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use video_mcp_server::tools;
use video_mcp_service::operations::*;

/// Names, descriptions and schemas are the API, so any change should show in a diff.
#[test]
fn the_tool_list() {
    insta::assert_json_snapshot!(tools::definitions().collect::<Vec<_>>());
}

/// So are the fields of the replies, with their types and which of them may be absent.
#[test]
fn the_reply_shapes() {
    let drop_prose = RecursiveTransform(|schema: &mut schemars::Schema| {
        for key in ["description", "format", "minimum"] {
            schema.remove(key);
        }
    });
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut shapes = settings.with_transform(drop_prose).into_generator();
    shapes.subschema_for::<InfoReply>();
    shapes.subschema_for::<SubtitlesReply>();
    shapes.subschema_for::<JobReply>();
    shapes.subschema_for::<ReadReply>();
    shapes.subschema_for::<ListReply>();
    shapes.subschema_for::<SearchReply>();
    shapes.subschema_for::<TimelineReply>();
    shapes.subschema_for::<PreviewReply>();
    shapes.subschema_for::<FramesReply>();
    shapes.subschema_for::<DeleteJobReply>();
    shapes.subschema_for::<DeleteVideoReply>();
    shapes.subschema_for::<DoctorReply>();
    shapes.subschema_for::<UploadReply>();
    insta::assert_json_snapshot!(shapes.take_definitions(true));
}

#[test]
fn the_tool_list_suits_every_client() {
    let list = serde_json::to_string(&tools::definitions().collect::<Vec<_>>()).unwrap();
    assert!(
        list.len() < 24_000 && !list.contains("$ref") && tools::INSTRUCTIONS.len() <= 512,
        "{} characters",
        list.len()
    );
    for tool in tools::definitions() {
        let schema = &tool.input_schema;
        assert!(
            schema["type"] == "object" && schema["additionalProperties"] == false,
            "{}",
            tool.name
        );
        assert!(
            ["oneOf", "anyOf", "allOf"]
                .iter()
                .all(|combiner| !schema.contains_key(*combiner)),
            "{}",
            tool.name
        );
    }
}
