// The SQL half of lakewake._core. python/lakewake/_shared_session.py lets one thread at a time use a session and its
// results.
#include <arrow/record_batch.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "lakewake/base/budget.h"
#include "lakewake/base/memory.h"
#include "lakewake/pipelines/dialect.h"
#include "lakewake/python/bridge.h"
#include "lakewake/python/fork_guard.h"
#include "lakewake/sql/session.h"
#include "lakewake/storage/wrappers.h"

namespace lakewake::python {

namespace {

// Tests use this to watch writes. If the Python function raises, the write fails with its message.
WriteObserver ToObserver(nb::handle function) {
  const std::shared_ptr<nb::object> callback(new nb::object(nb::borrow(function)), [](nb::object* object) {
    const nb::gil_scoped_acquire lock;
    const std::unique_ptr<nb::object> owned(object);
  });
  return [callback](const std::string& path, bool is_done) {
    const nb::gil_scoped_acquire lock;
    try {
      (*callback)(ToPath(path), is_done);
    } catch (const nb::python_error& error) {
      throw FileError(path, "Cannot write '" + path + "': " + nb::str(error.value()).c_str() + '.');
    }
  };
}

std::shared_ptr<sql::Session> OpenSession(const std::optional<nb::bytes>& warehouse, const nb::bytes& location,
                                          nb::handle observer) {
  const WarehouseAddress address{warehouse ? std::optional(FromBytes(*warehouse)) : std::nullopt, FromBytes(location)};
  const StoragePtr storage = observer.is_none() ? AnyStorage() : ObservedStorage(AnyStorage(), ToObserver(observer));
  const GilReleased released;
  return LeakedInForkedChild(
      std::make_shared<sql::Session>(std::make_shared<Warehouse>(address, storage), pipelines::FullDialect()));
}

// False if one of the statements would begin or end a transaction, as a definition does.
bool FitsInTransaction(sql::Session& session, std::string text) {
  const GilReleased released;
  const sql::Script script(std::move(text));
  script.RequireClosed();
  return std::ranges::all_of(session.EffectsIn(script), [](sql::Effect effect) {
    return effect == sql::Effect::kNone || effect == sql::Effect::kWrite;
  });
}

}  // namespace

void BindSql(nb::module_& module) {
  module.def("set_clock_lead", [](int64_t seconds) { SetClockLead(std::chrono::seconds(seconds)); });

  module.def("check_memory_limit", [](const std::string& size) { RequireWorkableLimit(ParseByteSize(size)); });

  nb::class_<sql::Result>(module, "Result")
      .def_prop_ro("has_rows", [](const sql::Result& self) { return self.schema() != nullptr; })
      .def_prop_ro("type_names", &sql::Result::type_names)
      .def_prop_ro("changed_rows", &sql::Result::changed_rows)
      .def("__arrow_c_schema__", [](const sql::Result& self) { return ExportSchema(*self.schema()); })
      .def("take_warnings", [](sql::Result& self) { return ToTexts(self.TakeWarnings()); })
      .def("next",
           [](sql::Result& self) -> std::optional<BatchHandle> {
             const GilReleased released;
             if (BatchPtr batch = self.Next()) return BatchHandle{std::move(batch)};
             return std::nullopt;
           })
      .def("close", &sql::Result::Close, nb::call_guard<nb::gil_scoped_release>());

  nb::class_<sql::Session>(module, "Session")
      .def(nb::new_(&OpenSession), nb::arg().none(), nb::arg(), nb::arg().none())
      .def("request_memory_limit",
           [](sql::Session& self, const std::string& size) { self.RequestMemoryLimit(ParseByteSize(size)); })
      .def("fits_in_transaction", FitsInTransaction)
      .def("hold_transaction", &sql::Session::HoldTransaction)
      .def("consume", &sql::Session::Consume, nb::call_guard<GilReleased>())
      .def("has_consumed", &sql::Session::HasConsumed)
      .def("register",
           [](sql::Session& self, const std::string& name, const nb::list& given) {
             std::vector<BatchPtr> batches;
             for (const nb::handle batch : given) batches.push_back(ImportBatch(batch));
             self.Register(name, batches);
           })
      .def_prop_ro("in_transaction", &sql::Session::in_transaction)
      .def(
          "execute",
          [](sql::Session& self, std::string text, nb::handle positional, nb::handle named) {
            const sql::Parameters parameters{ImportBatch(positional), ImportBatch(named)};
            const GilReleased released;
            return LeakedInForkedChild(self.ExecuteAll(std::move(text), parameters));
          },
          nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace lakewake::python
