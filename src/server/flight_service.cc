#include "lakewake/server/flight_service.h"

#include <arrow/buffer.h>
#include <arrow/flight/server_auth.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/crypto.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/memory.h"
#include "lakewake/base/text.h"
#include "lakewake/server/ingest.h"
#include "lakewake/server/listings.h"
#include "lakewake/server/session_options.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::server {
namespace {

using arrow::Status;
using Context = flight::ServerCallContext;

// Runs `call`, and turns what it throws into a status, since no exception may reach gRPC. The call is interrupted if
// the client hangs up.
Status StatusOf(const Context& context, const std::function<void()>& call) {
  using enum flight::FlightStatusCode;
  // A status travels in a header, of which clients take only a few kilobytes.
  const auto text = [](const std::exception& error) { return std::string(FirstCharacters(error.what(), 1500)); };
  // Arrow goes on with ". Detail: ..." after the text of such an error.
  const auto failure = [](flight::FlightStatusCode code, std::string message) {
    if (message.ends_with('.')) message.pop_back();
    return flight::MakeFlightError(code, std::move(message));
  };
  try {
    const InterruptScope scope([&context] { return context.is_cancelled(); });
    call();
    return Status::OK();
  } catch (const Interrupted&) {
    return failure(Cancelled, "The statement was cancelled.");
  } catch (const LoginError& error) {
    return failure(Unauthenticated, text(error));
  } catch (const AccessError& error) {
    return failure(Unauthorized, text(error));
  } catch (const BusyError& error) {
    return failure(Unavailable, text(error));
  } catch (const TimeoutError& error) {
    return failure(TimedOut, text(error));
  } catch (const UnsupportedError& error) {
    return Status::NotImplemented(text(error));
  } catch (const UsageError& error) {
    return Status::Invalid(text(error));
  } catch (const sql::StatementError& error) {
    return Status::Invalid(text(error));
  } catch (const DataError& error) {
    return Status::Invalid(text(error));
  } catch (const std::exception& error) {
    return failure(Failed, text(error));
  }
}

std::string Credentials(const Context& context, std::string_view scheme) {
  const auto [begin, end] = context.incoming_headers().equal_range("authorization");
  for (auto header = begin; header != end; ++header) {
    if (EqualsIgnoringCase(header->second.substr(0, scheme.size()), scheme))
      return std::string(Trim(header->second.substr(scheme.size())));
  }
  throw LoginError("Log in with a user name and a password.");
}

class Handshake : public flight::ServerAuthHandler {
 public:
  explicit Handshake(Logins& logins) : logins_(logins) {}

  Status Authenticate(const Context& context, flight::ServerAuthSender* /*outgoing*/,
                      flight::ServerAuthReader* /*incoming*/) override {
    return StatusOf(context, [&] {
      const std::string pair = FromBase64(Credentials(context, "Basic ")).value_or("");
      const size_t colon = std::min(pair.find(':'), pair.size());
      context.AddHeader("authorization",
                        "Bearer " + logins_.LogIn(pair.substr(0, colon), pair.substr(std::min(colon + 1, pair.size())),
                                                  context.peer()));
    });
  }

  // Flight calls this for its older kind of token, which is not used here. Each call checks its bearer token itself.
  using ServerAuthHandler::IsValid;
  Status IsValid(const Context& /*context*/, const std::string& /*token*/, std::string* /*identity*/) override {
    return Status::OK();
  }

 private:
  Logins& logins_;
};

// Streams one result to the client. Flight destroys it before the DoGet's context.
class ResultReader : public arrow::RecordBatchReader {
 public:
  ResultReader(const Context& context, std::shared_ptr<Client> client, std::string handle)
      : context_(context), client_(std::move(client)), handle_(std::move(handle)) {
    client_->RunExclusively([this] { schema_ = client_->StartReading(handle_); });
  }
  // Stops the statement if the client did not read all its rows.
  ~ResultReader() override { client_->Cancel(handle_); }
  ResultReader(const ResultReader&) = delete;
  ResultReader& operator=(const ResultReader&) = delete;

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  Status ReadNext(BatchPtr* batch) override {
    return StatusOf(context_, [&] { client_->RunExclusively([&] { *batch = client_->Next(handle_); }); });
  }

 private:
  const Context& context_;
  std::shared_ptr<Client> client_;
  std::string handle_;
  std::shared_ptr<arrow::Schema> schema_;
};

BatchPtr OnlyRow(const std::vector<BatchPtr>& parameters) {
  if (parameters.size() > 1 || (parameters.size() == 1 && parameters[0]->num_rows() != 1))
    throw UsageError("A query takes one row of parameters.");
  return parameters.empty() ? nullptr : parameters[0];
}

std::string HandleIn(std::string_view ticket) { return Command::Unpack(ticket).body.Text(1); }

// A command without a transaction's id runs in whatever transaction its session has.
void RequireKnownTransaction(const Client& client, const Command& command) {
  std::string id;
  if (command.type == "CommandStatementQuery" || command.type == "CommandStatementUpdate" ||
      command.type == "ActionCreatePreparedStatementRequest")
    id = command.body.Text(2);
  if (command.type == "CommandStatementIngest") id = command.body.Text(6);
  if (!id.empty()) client.RequireTransaction(id);
}

class Service : public flight::FlightServerBase {
 public:
  Service(Logins& logins, const Options& options) : logins_(logins), options_(options) {}

  Status GetFlightInfo(const Context& context, const flight::FlightDescriptor& request,
                       std::unique_ptr<flight::FlightInfo>* info) override {
    return WithClient(context, [&](Client& client) {
      const Command command = Command::Unpack(request.cmd);
      RequireKnownTransaction(client, command);
      std::string handle;
      if (command.type == "CommandStatementQuery") {
        handle = client.Query(command.body.Text(1), nullptr);
      } else if (command.type == "CommandPreparedStatementQuery") {
        const Client::PreparedStatement& prepared = client.FindPrepared(command.body.Text(1));
        handle = client.Query(prepared.text, OnlyRow(prepared.parameters));
      } else {
        handle = client.StoreResult(List(client, command));
      }
      const flight::FlightEndpoint endpoint{{Pack("TicketStatementQuery", TextField(1, handle))}, {}, std::nullopt, ""};
      *info = std::make_unique<flight::FlightInfo>(
          Unwrap(flight::FlightInfo::Make(*client.SchemaOf(handle), request, {endpoint}, -1, -1)));
    });
  }

  Status GetSchema(const Context& context, const flight::FlightDescriptor& request,
                   std::unique_ptr<flight::SchemaResult>* result) override {
    return WithClient(context, [&](Client& client) {
      const Command command = Command::Unpack(request.cmd);
      RequireKnownTransaction(client, command);
      const std::string text_or_handle = command.body.Text(1);
      const bool is_prepared = command.type == "CommandPreparedStatementQuery";
      const auto schema =
          is_prepared || command.type == "CommandStatementQuery"
              ? client.Describe(is_prepared ? client.FindPrepared(text_or_handle).text : text_or_handle).columns
              : List(client, command)->schema();
      *result = Unwrap(flight::SchemaResult::Make(schema ? *schema : arrow::Schema(arrow::FieldVector())));
    });
  }

  Status DoGet(const Context& context, const flight::Ticket& ticket,
               std::unique_ptr<flight::FlightDataStream>* stream) override {
    return StatusOf(context, [&] {
      const std::shared_ptr<Client> client = ClientOf(context);
      *stream = std::make_unique<flight::RecordBatchStream>(
          std::make_shared<ResultReader>(context, client, HandleIn(ticket.ticket)));
    });
  }

  Status DoPut(const Context& context, std::unique_ptr<flight::FlightMessageReader> reader,
               std::unique_ptr<flight::FlightMetadataWriter> writer) override {
    return StatusOf(context, [&] {
      const std::shared_ptr<Client> client = ClientOf(context);
      const Command command = Command::Unpack(reader->descriptor().cmd);
      std::vector<BatchPtr> rows =
          command.type == "CommandStatementUpdate" ? std::vector<BatchPtr>() : ReceiveRows(*reader);
      if (command.type == "CommandStatementIngest")
        rows.push_back(Unwrap(arrow::RecordBatch::MakeEmpty(Unwrap(reader->GetSchema()))));
      std::string reply;
      client->RunExclusively([&] { reply = RunPut(*client, command, std::move(rows)); });
      if (!reply.empty()) Check(writer->WriteMetadata(*arrow::Buffer::FromString(reply)));
    });
  }

  Status DoAction(const Context& context, const flight::Action& action,
                  std::unique_ptr<flight::ResultStream>* stream) override {
    return StatusOf(context, [&] {
      const std::shared_ptr<Client> client = ClientOf(context);
      const std::string_view body = action.body ? std::string_view(*action.body) : "";
      std::optional<std::string> reply;
      if (action.type == "CancelFlightInfo" || action.type == "CancelQuery") {
        const bool is_cancel_query = action.type == "CancelQuery";
        const Message info = (is_cancel_query ? Command::Unpack(body).body : Message(body)).Inner(1);
        // A FlightInfo holds an endpoint (field 3), which holds a Ticket, which holds our bytes.
        client->Cancel(HandleIn(info.Inner(3).Inner(1).Text(1)));
        reply = is_cancel_query ? Pack("ActionCancelQueryResult", NumberField(1, 1)) : NumberField(1, 1);
      } else if (action.type == "CloseSession") {
        logins_.LogOut(Credentials(context, "Bearer "));
        reply = NumberField(1, 1);
      } else {
        client->RunExclusively([&] { reply = RunAction(*client, action.type, body); });
      }
      std::vector<flight::Result> results;
      if (reply) results.emplace_back(arrow::Buffer::FromString(*reply));
      *stream = std::make_unique<flight::SimpleResultStream>(std::move(results));
    });
  }

 private:
  std::shared_ptr<Client> ClientOf(const Context& context) {
    return logins_.Find(Credentials(context, "Bearer "), context.peer());
  }

  Status WithClient(const Context& context, const std::function<void(Client&)>& call) {
    return StatusOf(context, [&] {
      const std::shared_ptr<Client> client = ClientOf(context);
      client->RunExclusively([&] { call(*client); });
    });
  }

  std::vector<BatchPtr> ReceiveRows(flight::FlightMessageReader& reader) const {
    std::vector<BatchPtr> batches;
    // A driver with no parameters to send may send no schema either.
    for (int64_t bytes = 0; reader.GetSchema().ok();) {
      const flight::FlightStreamChunk chunk = Unwrap(reader.Next());
      if (!chunk.data && !chunk.app_metadata) break;
      if (!chunk.data || chunk.data->num_columns() == 0) continue;
      Check(chunk.data->ValidateFull());
      bytes += arrow::util::TotalBufferSize(*chunk.data);
      if (bytes > options_.memory_limit)
        throw UsageError(fmt::format("The rows are more than the server's limit of {}. Send them in parts.",
                                     FormatByteSize(options_.memory_limit)));
      batches.push_back(chunk.data);
    }
    CheckInterrupt();  // If the client has vanished, its stream ends as if it were complete.
    return batches;
  }

  static std::string RunPut(Client& client, const Command& command, std::vector<BatchPtr> rows) {
    RequireKnownTransaction(client, command);
    const std::string text_or_handle = command.body.Text(1);
    if (command.type == "CommandStatementUpdate") return NumberField(1, client.Update(text_or_handle, {}));
    if (command.type == "CommandStatementIngest") return NumberField(1, Ingest(client, command.body, rows));
    if (command.type == "CommandPreparedStatementUpdate")
      return NumberField(1, client.Update(client.FindPrepared(text_or_handle).text, rows));
    if (command.type != "CommandPreparedStatementQuery")
      throw UnsupportedError(fmt::format("lakewake does not implement {}.", command.type));
    client.FindPrepared(text_or_handle).parameters = std::move(rows);
    return "";  // No reply means that the handle is unchanged. Arrow's JDBC driver would leak a reply's memory.
  }

  static std::optional<std::string> RunAction(Client& client, const std::string& type, std::string_view body) {
    constexpr uint64_t kCommit = 1;
    const auto request = [body] { return Command::Unpack(body).body; };
    if (type == "CreatePreparedStatement") {
      RequireKnownTransaction(client, Command::Unpack(body));
      const sql::Description description = client.Describe(request().Text(1));
      std::string fields = TextField(1, client.Prepare(request().Text(1)));
      if (description.columns) fields += TextField(2, SerializeSchema(*description.columns));
      return Pack("ActionCreatePreparedStatementResult",
                  fields + TextField(3, SerializeSchema(arrow::Schema(description.parameters))));
    }
    if (type == "SetSessionOptions") return SetSessionOptions(client, Message(body));
    if (type == "GetSessionOptions") return GetSessionOptions(client);
    if (type == "BeginTransaction")
      return Pack("ActionBeginTransactionResult", TextField(1, client.BeginTransaction()));
    if (type == "ClosePreparedStatement") {
      client.ClosePrepared(request().Text(1));
    } else if (type == "EndTransaction") {
      client.EndTransaction(request().Text(1), request().Number(2) == kCommit);
    } else {
      throw UnsupportedError(fmt::format("lakewake does not implement the action {}.", type));
    }
    return std::nullopt;
  }

  Logins& logins_;
  const Options& options_;
};

}  // namespace

std::unique_ptr<flight::FlightServerBase> MakeFlightService(Logins& logins, const Options& options) {
  return std::make_unique<Service>(logins, options);
}

std::shared_ptr<flight::ServerAuthHandler> MakeHandshake(Logins& logins) { return std::make_shared<Handshake>(logins); }

}  // namespace lakewake::server
