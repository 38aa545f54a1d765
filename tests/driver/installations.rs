//! Drivers that are absent, old or incomplete.

use std::{env, fs};

use anyhow::Result;
use warpsmith::{Device, Error};
use warpsmith_tests::assert_mentions;

use crate::fake::{logged, settled_handles, streams, with_fake};
use crate::tour::FEATURES;

fn assert_no_gpu(cause: &str) {
    let error = Device::gpu(0).unwrap_err();
    assert!(matches!(error, Error::NoGpu(_)));
    assert_mentions(error, &[cause, "WARPSMITH_DEVICE=emulator"]);
}

#[test]
fn a_driver_that_cannot_be_loaded_leaves_the_emulator() -> Result<()> {
    // A file that is no library stops the search, so this holds on a machine with a real driver.
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("libcuda.so.1"), "")?;
    with_fake(&[("LD_LIBRARY_PATH", dir.path().to_str().unwrap())], || {
        assert_no_gpu("found no NVIDIA driver");
        assert!(!Device::auto()?.is_gpu());
        Ok(())
    })
}

#[test]
fn the_toolkits_stub_is_no_driver() -> Result<()> {
    with_fake(&[("FAKE_INIT", "34")], || {
        assert_no_gpu("stub");
        assert!(!Device::auto()?.is_gpu());
        Ok(())
    })
}

#[test]
fn a_driver_with_no_gpu_leaves_the_emulator() -> Result<()> {
    with_fake(&[("FAKE_INIT", "100")], || {
        assert_no_gpu("found no GPU");
        assert_eq!(Device::list()?.len(), 1);
        Ok(())
    })
}

#[test]
fn asking_for_a_gpu_never_falls_back() -> Result<()> {
    with_fake(&[("FAKE_INIT", "100"), ("WARPSMITH_DEVICE", "gpu")], || {
        assert_mentions(Device::auto().unwrap_err(), &["found no GPU"]);
        Ok(())
    })
}

#[test]
fn a_misspelt_device_is_an_error() -> Result<()> {
    with_fake(&[("WARPSMITH_DEVICE", "cuda")], || {
        assert_mentions(
            Device::auto().unwrap_err(),
            &["`cuda`", "WARPSMITH_DEVICE", "`emulator`"],
        );
        Ok(())
    })
}

#[test]
fn an_old_driver_is_reported_and_not_passed_over() -> Result<()> {
    with_fake(&[("FAKE_VERSION", "12020")], || {
        assert_no_gpu("supports CUDA 12.2, and 12.4 is needed");
        assert!(Device::auto().is_err() && Device::emulator().is_ok());
        Ok(())
    })
}

#[test]
fn an_unknown_result_code_is_reported_by_number() -> Result<()> {
    with_fake(&[("FAKE_INIT", "54321")], || {
        assert_no_gpu("`cuInit` failed: unknown error (code 54321)");
        Ok(())
    })
}

#[test]
fn a_missing_function_fails_only_its_own_feature() -> Result<()> {
    with_fake(&[("FAKE_MISSING", "cuMemHostAlloc")], || {
        let device = Device::auto()?;
        assert_eq!(device.to_string(), "Fake (gpu:0, sm_88, 1 GiB)");
        assert_mentions(
            device.pinned::<u8>(1).unwrap_err(),
            &["has no `cuMemHostAlloc`"],
        );
        Ok(device.stream()?.zeros::<u8>(1).map(drop)?)
    })
}

#[test]
fn a_missing_graph_or_callback_function_fails_only_the_features_that_call_it() -> Result<()> {
    // Each with the features that need it. All but the first are built on plain graphs.
    let all = "launches, copies, host nodes, signals, children, conditionals, capture";
    let functions = [
        ("cuStreamAddCallback", "callbacks"),
        ("cuStreamBeginCapture", "capture"),
        ("cuGraphCreate", all),
        ("cuGraphInstantiateWithFlags", all),
        ("cuGraphLaunch", all),
        ("cuGraphUpload", "launches"),
        ("cuGraphAddEmptyNode", "launches"),
        (
            "cuGraphAddKernelNode",
            "launches, signals, children, conditionals",
        ),
        ("cuGraphExecKernelNodeSetParams", "launches, conditionals"),
        ("cuGraphAddMemcpyNode", "copies"),
        ("cuGraphExecMemcpyNodeSetParams", "copies"),
        ("cuGraphNodeSetEnabled", "copies"),
        ("cuGraphAddHostNode", "host nodes"),
        ("cuGraphExecHostNodeSetParams", "host nodes"),
        ("cuGraphAddEventRecordNode", "signals"),
        ("cuGraphAddEventWaitNode", "signals"),
        ("cuGraphExecEventRecordNodeSetEvent", "signals"),
        ("cuGraphExecEventWaitNodeSetEvent", "signals"),
        ("cuGraphAddChildGraphNode", "children, capture"),
        ("cuGraphChildGraphNodeGetGraph", "children"),
        ("cuGraphExecChildGraphNodeSetParams", "capture"),
        ("cuGraphGetNodes", "capture"),
        ("cuGraphNodeGetType", "capture"),
        ("cuGraphAddNode", "conditionals"),
        ("cuGraphConditionalHandleCreate", "conditionals"),
    ];
    let check = || {
        let (missing, mut failed) = (env::var("FAKE_MISSING")?, Vec::new());
        for (feature, run) in FEATURES {
            if let Err(error) = run(&streams()?) {
                assert_mentions(error, &[&format!("has no `{missing}`")]);
                failed.push(feature);
            }
        }
        assert_eq!(failed.join(", "), env::var("FEATURES")?, "{missing}");
        assert_eq!(settled_handles(0), 0, "{missing}");
        Ok(())
    };
    if env::var_os("FEATURES").is_some() {
        return check();
    }
    functions.iter().try_for_each(|(missing, features)| {
        with_fake(&[("FAKE_MISSING", missing), ("FEATURES", features)], check)
    })
}

#[test]
fn a_driver_before_12_8_lacks_only_else_and_switch() -> Result<()> {
    with_fake(&[("FAKE_VERSION", "12040")], || {
        let streams = streams()?;
        FEATURES.iter().try_for_each(|(_, run)| run(&streams))?;

        let (device, condition) = (streams[0].device(), streams[0].zeros(1)?);
        let (mut g, body) = (device.recording(), || device.recording());
        let (outcomes, calls) = logged(|| {
            [
                g.if_else(&condition, body(), body()),
                g.switch(&condition, [body()]),
            ]
        });
        assert_eq!(calls, "");
        for outcome in outcomes {
            assert_mentions(outcome.unwrap_err(), &["ELSE and SWITCH", "12.8", "570"]);
        }
        Ok(streams[0].replay(&mut g.instantiate()?)?)
    })
}
