/* The tables of PJRT functions, each in the order of its slots.
 *
 * A row HAS(PJRT's name, name, struct) is implemented by `Error *pjrt_name(struct *call)`. A row
 * LACKS(PJRT's name) answers with an error that says so. */
#ifndef SPRAT_PJRT_FUNCTIONS_H
#define SPRAT_PJRT_FUNCTIONS_H

#include "base/error.h"
#include "pjrt/abi.h"

/* clang-format off */
#define PJRT_FUNCTIONS(HAS, LACKS) \
    HAS(Error_Destroy, error_destroy, ObjectCall) \
    HAS(Error_Message, error_message, TextQuery) \
    HAS(Error_GetCode, error_code, IntQuery) \
    HAS(Plugin_Initialize, nothing, PjrtHeader) \
    HAS(Plugin_Attributes, plugin_attributes, PluginAttributesCall) \
    HAS(Event_Destroy, event_destroy, ObjectCall) \
    HAS(Event_IsReady, event_is_ready, BoolQuery) \
    HAS(Event_Error, event_error, ObjectCall) \
    HAS(Event_Await, event_await, ObjectCall) \
    HAS(Event_OnReady, event_on_ready, OnReadyCall) \
    HAS(Client_Create, client_create, CreateClientCall) \
    HAS(Client_Destroy, free, ObjectCall) \
    HAS(Client_PlatformName, cpu, TextQuery) \
    HAS(Client_ProcessIndex, client_process, IntQuery) \
    HAS(Client_PlatformVersion, platform_version, TextQuery) \
    HAS(Client_Devices, client_devices, ListQuery) \
    HAS(Client_AddressableDevices, client_local_devices, ListQuery) \
    HAS(Client_LookupDevice, client_find_device, LookupDeviceCall) \
    HAS(Client_LookupAddressableDevice, client_find_local_device, LookupDeviceCall) \
    HAS(Client_AddressableMemories, client_memories, ListQuery) \
    HAS(Client_Compile, compile_and_load, CompileCall) \
    LACKS(Client_DefaultDeviceAssignment) \
    HAS(Client_BufferFromHostBuffer, buffer_from_host, FromHostCall) \
    HAS(DeviceDescription_Id, device_id, IntQuery) \
    HAS(DeviceDescription_ProcessIndex, device_process, IntQuery) \
    HAS(DeviceDescription_Attributes, empty_counted_list, CountedListQuery) \
    HAS(DeviceDescription_Kind, cpu, TextQuery) \
    HAS(DeviceDescription_DebugString, device_short_name, TextQuery) \
    HAS(DeviceDescription_ToString, device_name, TextQuery) \
    HAS(Device_GetDescription, itself, ObjectQuery) \
    HAS(Device_IsAddressable, device_is_local, BoolQuery) \
    HAS(Device_LocalHardwareId, device_local_id, IntQuery) \
    HAS(Device_AddressableMemories, device_memories, ListQuery) \
    HAS(Device_DefaultMemory, device_default_memory, ObjectQuery) \
    LACKS(Device_MemoryStats) \
    HAS(Memory_Id, memory_id, IntQuery) \
    HAS(Memory_Kind, memory_kind, TextQuery) \
    HAS(Memory_DebugString, memory_name, TextQuery) \
    HAS(Memory_ToString, memory_name, TextQuery) \
    HAS(Memory_AddressableByDevices, memory_devices, ListQuery) \
    HAS(Executable_Destroy, executable_destroy, ObjectCall) \
    HAS(Executable_Name, executable_name, TextQuery) \
    HAS(Executable_NumReplicas, one, SizeQuery) \
    HAS(Executable_NumPartitions, executable_device_count, SizeQuery) \
    HAS(Executable_NumOutputs, executable_result_count, SizeQuery) \
    HAS(Executable_SizeOfGeneratedCodeInBytes, executable_code_size, SizeQuery) \
    HAS(Executable_GetCostAnalysis, executable_cost, CountedListQuery) \
    HAS(Executable_OutputMemoryKinds, executable_result_memories, TextListQuery) \
    HAS(Executable_OptimizedProgram, executable_program, ProgramQuery) \
    HAS(Executable_Serialize, executable_serialize, OwnedListQuery) \
    HAS(LoadedExecutable_Destroy, loaded_destroy, ObjectCall) \
    HAS(LoadedExecutable_GetExecutable, loaded_executable, ObjectQuery) \
    HAS(LoadedExecutable_AddressableDevices, loaded_devices, ListQuery) \
    HAS(LoadedExecutable_Delete, loaded_delete, ObjectCall) \
    HAS(LoadedExecutable_IsDeleted, loaded_is_deleted, BoolQuery) \
    HAS(LoadedExecutable_Execute, execute, ExecuteCall) \
    HAS(Executable_DeserializeAndLoad, deserialize_and_load, DeserializeCall) \
    HAS(LoadedExecutable_Fingerprint, loaded_fingerprint, TextQuery) \
    HAS(Buffer_Destroy, buffer_destroy, ObjectCall) \
    HAS(Buffer_ElementType, buffer_type, IntQuery) \
    HAS(Buffer_Dimensions, buffer_dims, ListQuery) \
    HAS(Buffer_UnpaddedDimensions, buffer_dims, ListQuery) \
    HAS(Buffer_DynamicDimensionIndices, empty_list, ListQuery) \
    LACKS(Buffer_GetMemoryLayout) \
    HAS(Buffer_OnDeviceSizeInBytes, buffer_size, SizeQuery) \
    HAS(Buffer_Device, buffer_device, ObjectQuery) \
    HAS(Buffer_Memory, buffer_memory, ObjectQuery) \
    HAS(Buffer_Delete, buffer_delete, ObjectCall) \
    HAS(Buffer_IsDeleted, buffer_is_deleted, BoolQuery) \
    LACKS(Buffer_CopyToDevice) \
    HAS(Buffer_ToHostBuffer, buffer_to_host, ToHostCall) \
    HAS(Buffer_IsOnCpu, buffer_is_on_host, BoolQuery) \
    HAS(Buffer_ReadyEvent, buffer_ready_event, ObjectQuery) \
    HAS(Buffer_UnsafePointer, buffer_address, ObjectQuery) \
    HAS(Buffer_IncreaseExternalReferenceCount, buffer_export, ObjectCall) \
    HAS(Buffer_DecreaseExternalReferenceCount, buffer_end_export, ObjectCall) \
    HAS(Buffer_OpaqueDeviceMemoryDataPointer, buffer_exported_address, ObjectQuery) \
    LACKS(CopyToDeviceStream_Destroy) \
    LACKS(CopyToDeviceStream_AddChunk) \
    LACKS(CopyToDeviceStream_TotalBytes) \
    LACKS(CopyToDeviceStream_GranuleSize) \
    LACKS(CopyToDeviceStream_CurrentBytes) \
    HAS(TopologyDescription_Create, topology_create, CreateTopologyCall) \
    HAS(TopologyDescription_Destroy, topology_destroy, ObjectCall) \
    HAS(TopologyDescription_PlatformName, cpu, TextQuery) \
    HAS(TopologyDescription_PlatformVersion, platform_version, TextQuery) \
    HAS(TopologyDescription_GetDeviceDescriptions, client_devices, ListQuery) \
    HAS(TopologyDescription_Serialize, topology_serialize, OwnedListQuery) \
    HAS(TopologyDescription_Attributes, empty_list, ListQuery) \
    HAS(Compile, compile, CompileOnlyCall) \
    LACKS(Executable_OutputElementTypes) \
    LACKS(Executable_OutputDimensions) \
    HAS(Buffer_CopyToMemory, buffer_copy, CopyCall) \
    HAS(Client_CreateViewOfDeviceBuffer, buffer_create_view, CreateViewCall) \
    HAS(Executable_Fingerprint, executable_fingerprint, TextQuery) \
    HAS(Client_TopologyDescription, itself, ObjectQuery) \
    HAS(Executable_GetCompiledMemoryStats, executable_memory, MemoryStatsCall) \
    HAS(Memory_Kind_Id, memory_kind_id, IntQuery) \
    HAS(ExecuteContext_Create, context_create, ObjectCall) \
    HAS(ExecuteContext_Destroy, free, ObjectCall) \
    LACKS(Buffer_CopyRawToHost) \
    LACKS(AsyncHostToDeviceTransferManager_Destroy) \
    LACKS(AsyncHostToDeviceTransferManager_TransferData) \
    LACKS(Client_CreateBuffersForAsyncHostToDevice) \
    LACKS(AsyncHostToDeviceTransferManager_RetrieveBuffer) \
    LACKS(AsyncHostToDeviceTransferManager_Device) \
    LACKS(AsyncHostToDeviceTransferManager_BufferCount) \
    LACKS(AsyncHostToDeviceTransferManager_BufferSize) \
    LACKS(AsyncHostToDeviceTransferManager_SetBufferError) \
    LACKS(AsyncHostToDeviceTransferManager_AddMetadata) \
    LACKS(Client_DmaMap) \
    LACKS(Client_DmaUnmap) \
    LACKS(Client_CreateUninitializedBuffer) \
    HAS(Client_UpdateGlobalProcessInfo, nothing, PjrtHeader) \
    HAS(TopologyDescription_Deserialize, topology_deserialize, DeserializeTopologyCall) \
    LACKS(Client_CreateAliasBuffer) \
    LACKS(Client_FulfillAliasBuffer) \
    HAS(LoadedExecutable_GetDeviceAssignment, loaded_assignment, OwnedListQuery) \
    LACKS(Client_CreateErrorBuffer) \
    LACKS(AsyncHostToDeviceTransferManager_TransferLiteral) \
    LACKS(Buffer_CopyRawToHostFuture) \
    LACKS(Device_PoisonExecution) \
    LACKS(Device_CreateAsyncTrackingEvent) \
    LACKS(AsyncTrackingEvent_Destroy) \
    LACKS(Executable_GetCompileOptions) \
    LACKS(Buffer_DonateWithControlDependency) \
    LACKS(Event_Create) \
    LACKS(Event_Set) \
    HAS(Device_GetAttributes, empty_owned_list, OwnedListQuery) \
    HAS(Client_Load, load, LoadCall) \
    HAS(LoadedExecutable_AddressableDeviceLogicalIds, loaded_logical_ids, ListQuery) \
    LACKS(Buffer_Bitcast) \
    HAS(Error_ForEachPayload, nothing, PjrtHeader) \
    HAS(TopologyDescription_Fingerprint, topology_fingerprint, SizeQuery) \
    HAS(Executable_ParameterMemoryKinds, executable_argument_memories, TextListQuery) \
    LACKS(Device_ClearMemoryStats) \
    LACKS(TopologyDescription_MakeCanonicalShapeForMemorySpace) \
    LACKS(TopologyDescription_GetMemorySpaceKindIds)

#define PJRT_LAYOUTS_FUNCTIONS(HAS, LACKS) \
    HAS(Layouts_MemoryLayout_Destroy, free, ObjectCall) \
    HAS(Layouts_MemoryLayout_Serialize, layout_text, OwnedListQuery) \
    HAS(Layouts_Client_GetDefaultLayout, default_layout, DefaultLayoutCall) \
    HAS(Layouts_Buffer_MemoryLayout, buffer_layout, ObjectQuery) \
    HAS(Layouts_Topology_GetDefaultLayout, default_layout, DefaultLayoutCall) \
    HAS(Layouts_Executable_GetOutputLayouts, executable_result_layouts, CountedListQuery) \
    HAS(Layouts_Executable_GetParameterLayouts, executable_argument_layouts, CountedListQuery)

#define PJRT_SHARDINGS_FUNCTIONS(HAS, LACKS) \
    HAS(Shardings_Executable_ParameterShardings, executable_argument_shardings, TextListQuery) \
    HAS(Shardings_Executable_OutputShardings, executable_result_shardings, TextListQuery)

#define PJRT_FFI_FUNCTIONS(HAS, LACKS) \
    HAS(FFI_Type_Register, register_type, RegisterTypeCall) \
    HAS(FFI_UserData_Add, context_add_user_data, AddUserDataCall) \
    HAS(FFI_Register_Handler, register_handler, RegisterHandlerCall)

#define PJRT_ALL_FUNCTIONS(HAS, LACKS) \
    PJRT_FUNCTIONS(HAS, LACKS) \
    PJRT_LAYOUTS_FUNCTIONS(HAS, LACKS) \
    PJRT_SHARDINGS_FUNCTIONS(HAS, LACKS) \
    PJRT_FFI_FUNCTIONS(HAS, LACKS)
/* clang-format on */

#define DECLARE(slot, name, Call) Error *pjrt_##name(Call *call);
#define SKIP(slot)
PJRT_ALL_FUNCTIONS(DECLARE, SKIP)
#undef DECLARE
#undef SKIP

#endif
