use video_mcp_server::tools;

/// Names, descriptions and schemas are the API, so any change should show in a diff.
#[test]
fn the_tool_list() {
    insta::assert_json_snapshot!(tools::definitions().collect::<Vec<_>>());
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
